"""Prometheus metrics. No label takes its value from an event or an object, so their number is bounded."""

from prometheus_client import Counter, Gauge, Histogram

EVENTS = Counter("ebbtide_events", "Events dispatched.", ["outcome"])
LAST_EVENT = Gauge("ebbtide_last_event_seconds", "When an event was last dispatched without an error.")
RECONCILES = Counter("ebbtide_reconciles", "Attempts to reconcile one object.", ["function", "outcome"])
RECONCILE_SECONDS = Histogram("ebbtide_reconcile_seconds", "Time for one object.", ["function"])
WRITES = Counter("ebbtide_writes", "Writes that controllers made.", ["verb", "kind"])
ADMISSION_SECONDS = Histogram("ebbtide_admission_seconds", "Time for one admission review.")
MARKERS = Counter("ebbtide_markers", "Markers stored, done, retried and dead.", ["outcome"])
QUEUE_DEPTH = Gauge("ebbtide_queue_depth", "Markers in the queue.", ["state"])
CHANGES = Counter("ebbtide_forwarder_changes", "Changes that watches reported.", ["kind", "outcome"])
OBJECTS = Gauge("ebbtide_objects", "Watched objects for which a condition holds.", ["kind", "condition"])
BACKLOG = Gauge("ebbtide_forwarder_backlog", "Events that the sink has yet to accept.")
WATCH_CONTACT = Gauge("ebbtide_watch_last_contact_seconds", "When a watch last heard from the API server.", ["kind"])
