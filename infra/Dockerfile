# From the repository's root, with docker or buildah:
#   docker build -f infra/Dockerfile --target functions -t ebbtide:0.2.0 .
#   docker build -f infra/Dockerfile --target workspace -t ebbtide-workspace:0.2.0 .
#   docker build -f infra/Dockerfile --target workspace-pulumi -t ebbtide-workspace-pulumi:0.2.0 .
# The base is Debian 12, or an image of your own that is built on it.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS python
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates python3 && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --user-group --create-home ebbtide

FROM python AS dependencies
RUN apt-get update && apt-get install --yes --no-install-recommends binutils python3-venv tini
WORKDIR /source
COPY requirements.txt ./
RUN python3 -m venv /opt/ebbtide && /opt/ebbtide/bin/pip install --no-cache-dir --no-deps -r requirements.txt

# The engines that the tests run, from conda-forge.
FROM dependencies AS fetcher
COPY scripts/fetch_engine.py ./

FROM fetcher AS tofu
ARG OPENTOFU=1.11.*
RUN /opt/ebbtide/bin/python fetch_engine.py /opt/engine "opentofu ${OPENTOFU}"

FROM fetcher AS pulumi
ARG PULUMI=3.125.0
RUN /opt/ebbtide/bin/python fetch_engine.py /opt/engine "pulumi-sdk-python ==${PULUMI}" "python 3.11.*" pip \
    && /opt/engine/bin/python -m pip install --no-cache-dir "pulumi==${PULUMI}"

FROM dependencies AS build
COPY pyproject.toml README.md LICENSE scripts/build_agent.py ./
COPY examples examples
COPY functions functions
RUN /opt/ebbtide/bin/pip install --no-cache-dir --no-deps . && /opt/ebbtide/bin/pip check
# What each workspace's pod copies into the user's image. The tests run the same script.
RUN /opt/ebbtide/bin/python build_agent.py /opt/agent

# Engines fetch modules with git.
FROM python AS for-engines
RUN apt-get update && apt-get install --yes --no-install-recommends git openssh-client python-is-python3 \
    && rm -rf /var/lib/apt/lists/*
# A number, so that the kubelet can check runAsNonRoot.
USER 1000:1000

FROM for-engines AS workspace
COPY --from=tofu /opt/engine/bin/tofu /usr/local/bin/tofu
COPY --from=build /opt/agent /opt/agent

FROM for-engines AS workspace-pulumi
COPY --from=pulumi /opt/engine /opt/engine
COPY --from=build /opt/agent /opt/agent
ENV PATH=/opt/engine/bin:/usr/local/bin:/usr/bin:/bin

FROM python AS functions
COPY --from=build /opt/ebbtide /opt/ebbtide
COPY --from=build /opt/agent /opt/agent
ENV PATH=/opt/ebbtide/bin:/usr/local/bin:/usr/bin:/bin
USER 1000:1000
ENTRYPOINT ["ebbtide"]
