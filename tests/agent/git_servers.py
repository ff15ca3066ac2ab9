from tests.git.servers import sshd  # noqa: F401  # HANDOVER
