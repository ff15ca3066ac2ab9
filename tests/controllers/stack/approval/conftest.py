from tests.agent.state.conftest import cli_config, in_bucket, in_cluster, moto  # noqa: F401
