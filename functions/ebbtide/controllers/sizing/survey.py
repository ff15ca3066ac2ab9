# HANDOVER
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.kube.objects import Obj
from ebbtide.resources.sizing.view import VpaView


def is_ours(vpa: Obj, settings: SizingSettings) -> bool:
    return settings.serves_vpa(VpaView(vpa))
