# The sandbox image. `freeact-reflexion image build` supplies inputs/: a requirements file, and
# wheels when the build has no network. Guest code is not baked in; it is sent at each start.
ARG BASE=python:3.12-slim

FROM ${BASE} AS install
ARG PIP_OPTIONS=""
COPY inputs /inputs
RUN python3 -m venv /opt/sandbox \
 && /opt/sandbox/bin/pip install --no-cache-dir --disable-pip-version-check --progress-bar off \
      ${PIP_OPTIONS} --find-links /inputs --requirement /inputs/requirements.txt

FROM ${BASE}
ARG SYSTEM_PACKAGES=""
RUN if [ -n "${SYSTEM_PACKAGES}" ] && ! dpkg --status ${SYSTEM_PACKAGES} >/dev/null 2>&1; then \
      apt-get update && apt-get install --yes --no-install-recommends ${SYSTEM_PACKAGES} \
      && rm -rf /var/lib/apt/lists/*; \
    fi
COPY --from=install /opt/sandbox /opt/sandbox
ENV PATH=/opt/sandbox/bin:/usr/local/bin:/usr/bin:/bin LANG=C.UTF-8
# Official Python images ship without bytecode, and each container would compile it anew.
RUN python -m compileall -q -x 'test|lib2to3' "$(python -c 'import os; print(os.path.dirname(os.__file__))')"
