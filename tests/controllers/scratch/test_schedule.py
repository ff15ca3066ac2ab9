"""When a pass begins."""

from ebbtide.common.times import format_time
from ebbtide.controllers.scratch import schedule
from ebbtide.resources.scratch.view import ScratchPolicyView
from tests.controllers.scratch.builders import NOW, with_status


def test_resyncs_that_ask_for_the_same_pass_make_the_same_marker():
    stored = ScratchPolicyView(with_status({"creationTimestamp": format_time(NOW)}) | {"spec": {"interval": "5m"}})
    assert not schedule.next_pass(stored, NOW + 100, 60).markers
    (first,), (second,) = (schedule.next_pass(stored, NOW + late, 60).markers for late in (220, 280))
    assert (first.event().get_id(), first.due) == (second.event().get_id(), NOW + 300)
