# HANDOVER
from ebbtide.recommender.tuning import Tuning

TuningSettings = Tuning
