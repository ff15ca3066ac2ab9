"""AWS Lambda. Each concern has a module with its `handler`, which imports no other concern."""

import gc
import os

# Looking for cycles among the imports would lengthen every cold start.
if "AWS_LAMBDA_FUNCTION_NAME" in os.environ:
    gc.set_threshold(50_000)
