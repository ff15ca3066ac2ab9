"""The shapes of a plot."""

import pytest

from ebbtide.dashboard import plots
from tests.dashboard import scene


@pytest.mark.parametrize("target", [{}, {"cpu": 10}, {"cpu": 5000}])
def test_a_plot_has_room_for_its_peak_and_its_recommendation(target):
    cpu, memory = plots.of_history(scene.history(*[(n, 0) for n in range(100, 130)]), target)
    assert [bar.amount for bar in cpu.bars] == list(range(106, 130))
    assert 80 < max(cpu.percent(cpu.peak), cpu.percent(cpu.target or 0)) < 100
    assert memory.percent(memory.peak) == 0
