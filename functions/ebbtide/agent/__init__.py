"""The program inside a workspace's pod, which claims Updates and runs an engine.

`main` starts `loop`, which claims an Update and has a worker in `process` call `execute`. That fetches the project with
`sources`, and gives it to one of `engines`, which `state` guards. `run` has what they all share during one run.
"""
