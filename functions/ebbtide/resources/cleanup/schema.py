"""The CleanupPolicy kind."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ebbtide.common.model import BadField, Duration, Model, Period, Size, StrictModel, checked_by
from ebbtide.kube.kinds import POD, api_path
from ebbtide.kube.selectors import LabelKey, selector_text
from ebbtide.resources.cleanup.expressions import check_comparisons, check_context
from ebbtide.resources.cleanup.janitor import Janitor
from ebbtide.resources.cleanup.patterns import ANY_NAMESPACE, NamespacePattern
from ebbtide.resources.cleanup.records import CurrentPass, LastPass, Totals
from ebbtide.resources.fields import Condition

MAX_PAGE_SIZE = 10_000

JmesPath = Annotated[str, checked_by(check_comparisons), checked_by(check_context)]


class KindName(StrictModel):
    api_version: Annotated[str, checked_by(api_path)]
    kind: str


class Target(KindName):
    namespaces: list[NamespacePattern] = Field(default_factory=lambda: [ANY_NAMESPACE], min_length=1)
    """Names, or patterns such as `pr-*`. A new policy must give it. `*` also suits a cluster-scoped kind."""
    exclude_namespaces: list[NamespacePattern] = []
    """Outranks `namespaces`."""
    namespace_selector: Annotated[Any, checked_by(selector_text)] = ""
    """The labels that the namespace must have too, written like `labelSelector`."""
    label_selector: Annotated[Any, checked_by(selector_text)] = ""
    """Text as for kubectl, `matchLabels` and `matchExpressions`, or `*`. A new policy needs it or `fieldSelector`."""
    field_selector: str = ""
    """Text as for kubectl, or `*`."""


class Owner(KindName):
    """The owner is the one that the object's owner reference names."""

    by_name: bool | None = None
    """With no owner reference, go by the object's name. The default for Pods, with a selector or a custom kind."""
    or_finished: bool = False
    """A Pod that has succeeded or failed counts as gone."""

    @model_validator(mode="after")
    def _only_pods_finish(self) -> Self:
        if self.or_finished and (self.api_version, self.kind.lower()) != (POD.api_version, POD.name.lower()):
            raise BadField("orFinished", "applies only to Pods")
        return self


class KeepLast(StrictModel):
    """Spares the newest objects of each group, among those that `expression` matches."""

    count: int = Field(ge=1, le=1000, strict=True)
    """How many of each group stay, in each namespace."""
    by_label: LabelKey | None = None
    """Groups by the value of this label. Otherwise by owner."""


class When(StrictModel):
    """All that are given must hold."""

    orphan_of: Owner | None = None
    older_than: Period | None = None
    """A duration, such as `7d`."""
    age_from: JmesPath | None = None
    """JMESPath to the time that `olderThan` counts from. Otherwise the object's creation."""
    expression: JmesPath | None = None
    """JMESPath."""
    keep_last: KeepLast | None = None
    unreferenced: bool = False
    """For ConfigMaps, Secrets and claims: no pod, workload, ServiceAccount, Ingress or Stack uses it."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.orphan_of or self.older_than or self.expression or self.keep_last or self.unreferenced):
            raise ValueError("give at least one of orphanOf, olderThan, expression, keepLast and unreferenced")
        if self.age_from and not self.older_than:
            raise BadField("olderThan", "required with ageFrom")
        return self


class Copies(StrictModel):
    """The copies from which `ebbtide gc restore` brings objects back."""

    keep_for: Duration = "7d"
    """With `0s`, no copy is made and the history lacks this policy's deletions."""
    budget: Size = "100Mi"
    """The room in etcd for this policy's copies. While it is full, nothing is deleted."""


class CleanupSpec(StrictModel):
    target: Target | None = None
    """The objects to look at, of any kind that the cluster serves."""
    when: When | None = None
    janitor: Janitor | None = None
    """In place of `target` and `when`."""
    interval: Period = "30m"
    """From the end of one pass to the start of the next."""
    page_size: int | None = Field(default=None, ge=1, le=MAX_PAGE_SIZE)
    """Otherwise 500, and more in a long list of small objects. Lower it where an expression reads large ones."""
    max_deletes: int = Field(default=1000, ge=0)
    """For each pass. One that finds more than three times as many deletes nothing."""
    dry_run: bool = False
    """Only count, log and give examples."""
    copies: Copies = Field(default_factory=Copies)

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.janitor and (self.target or self.when):
            raise BadField("janitor", "cannot be combined with target or when")
        if not self.janitor and not (self.target and self.when):
            raise BadField("when" if self.target else "target", "required; a policy needs a target and a condition")
        return self


class CleanupStatus(Model):
    observed_generation: int = 0
    conditions: list[Condition] = []
    current_sweep: CurrentPass | None = None
    last_sweep: LastPass | None = None
    totals: Totals | None = None
