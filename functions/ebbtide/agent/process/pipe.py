"""What passes between the supervisor and the worker."""

from ebbtide.agent.run.result import Result
from ebbtide.common.codec import Json
from ebbtide.kube.objects import Obj

#: The Workspace and the Update, on the worker's standard input.
REQUEST_FORM = Json(tuple[Obj, Obj])
#: On its standard output.
RESULT_FORM = Json(Result)
