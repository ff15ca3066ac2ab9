"""AWS Lambda. Each controller has a generated module with its `handler`, which imports no other controller."""

import gc
import os

# Looking for cycles among the imports would lengthen every cold start. Other hosts import this for its settings.
if "AWS_LAMBDA_FUNCTION_NAME" in os.environ:
    gc.set_threshold(50_000)
