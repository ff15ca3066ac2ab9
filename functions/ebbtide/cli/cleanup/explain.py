"""`ebbtide explain` for a CleanupPolicy."""

import time

from ebbtide.cli.output import columns, relative, report
from ebbtide.controllers.cleanup import report as cleanup_report
from ebbtide.resources.cleanup.view import CleanupPolicyView


def explain_policy(policy: CleanupPolicyView, output: str) -> None:
    account = cleanup_report.explain(policy, time.time())
    rows = [("Policy", policy.name), ("State", account["state"]), ("Why", account["message"])]
    if current := policy.current_pass:
        doing = "Counting" if current.progress.counting else "Deleting"
        rows.append(("This pass", f"{doing}. {current.progress.tally.summary(dry_run=False)}"))
    if last := policy.last_pass:
        rows.append(
            ("Last pass", f"{last.pass_id}, {relative(last.finished_at)}. {last.summary(dry_run=last.dry_run)}")
        )
        for label, texts in (("Matched", last.examples), ("Problem", last.problems), ("Warning", last.warnings)):
            rows += [(label, text) for text in texts]
    if (totals := policy.totals).since:
        rows.append(("In all", f"Deleted {totals.deleted} and failed {totals.failed} since {totals.since}."))
    if totals.deleted:
        listed = f"`ebbtide gc history --policy {policy.name}` lists those that can be restored"
        rows.append(("Last delete", f"{relative(totals.last_deleted_at)}; {listed}."))
    if due := account["nextSweep"]:
        rows.append(("Next", f"At {due} ({relative(due)}): a pass"))
    report(output, account, lambda: columns(row for row in rows if row[1]))
