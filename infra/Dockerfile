# From the repository's root:
#   docker build -f infra/Dockerfile --target functions -t ebbtide:0.1.0 .
#   docker build -f infra/Dockerfile --target workspace -t ebbtide-workspace:0.1.0 .
ARG PYTHON=python:3.11-slim

FROM ${PYTHON} AS build
WORKDIR /source
COPY requirements.txt ./
RUN python -m venv /opt/ebbtide && /opt/ebbtide/bin/pip install --no-cache-dir --no-deps -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY examples examples
COPY functions functions
RUN /opt/ebbtide/bin/pip install --no-cache-dir --no-deps . && /opt/ebbtide/bin/pip check

# The OpenTofu that the tests and the demo run.
FROM build AS tools
RUN /opt/ebbtide/bin/python -c "import shutil; from ebbtide.dev import tools; shutil.copy(tools.fetch() / 'tofu', '.')"

# What each workspace's pod copies into the user's image. The tests run the same script.
FROM build AS agent
RUN apt-get update && apt-get install --yes --no-install-recommends binutils ca-certificates tini
COPY scripts/build_agent.py ./
RUN /opt/ebbtide/bin/python build_agent.py /opt/agent

FROM ${PYTHON} AS common
RUN useradd --uid 1000 --user-group --create-home ebbtide
COPY --from=build /opt/ebbtide /opt/ebbtide
COPY --from=agent /opt/agent /opt/agent
ENV PATH=/opt/ebbtide/bin:$PATH

FROM common AS workspace
# OpenTofu fetches modules with git.
RUN apt-get update && apt-get install --yes --no-install-recommends git openssh-client && rm -rf /var/lib/apt/lists/*
COPY --from=tools /source/tofu /usr/local/bin/tofu
# A number, so that the kubelet can check runAsNonRoot.
USER 1000:1000
ENTRYPOINT ["ebbtide-agent"]

FROM common AS functions
USER 1000:1000
ENTRYPOINT ["ebbtide"]
