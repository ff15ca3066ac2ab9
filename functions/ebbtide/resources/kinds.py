"""The custom kinds: ours, and those of other products that we read."""

from ebbtide.kube.kinds import Kind

STACK = Kind("pulumi.com/v1", "Stack", "stacks")
PROGRAM = Kind("pulumi.com/v1", "Program", "programs", optional=True)
WORKSPACE = Kind("auto.pulumi.com/v1alpha1", "Workspace", "workspaces")
UPDATE = Kind("auto.pulumi.com/v1alpha1", "Update", "updates")
STACK_PLAN = Kind("ebbtide.dev/v1alpha1", "StackPlan", "stackplans")
CLEANUP_POLICY = Kind("ebbtide.dev/v1alpha1", "CleanupPolicy", "cleanuppolicies", namespaced=False)
#: In a group of its own, so that a role for all of `ebbtide.dev` does not cover it.
DELETION = Kind("cleanup.ebbtide.dev/v1alpha1", "Deletion", "deletions", namespaced=False, optional=True)
FLUX_SOURCES = tuple(
    Kind("source.toolkit.fluxcd.io/v1", name, plural, optional=True)
    for name, plural in {
        "GitRepository": "gitrepositories",
        "OCIRepository": "ocirepositories",
        "Bucket": "buckets",
    }.items()
)
SCRATCH_POLICY = Kind("ebbtide.dev/v1alpha1", "ScratchPolicy", "scratchpolicies", namespaced=False, optional=True)
SCRATCH_PRESSURE = Kind("ebbtide.dev/v1alpha1", "ScratchPressure", "scratchpressures", namespaced=False, optional=True)
VPA = Kind("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "verticalpodautoscalers", optional=True)
VPA_CHECKPOINT = Kind(
    "autoscaling.k8s.io/v1", "VerticalPodAutoscalerCheckpoint", "verticalpodautoscalercheckpoints", optional=True
)
POD_METRICS = Kind("metrics.k8s.io/v1beta1", "PodMetrics", "pods", optional=True)
#: One for each VPA, of the same name, so that one conditional write covers all its containers.
CHECKPOINT = Kind("ebbtide.dev/v1alpha1", "SizingCheckpoint", "sizingcheckpoints", optional=True)
