# The sandbox image. `freeact-reflexion image build` supplies inputs/: a requirements file, and
# wheels when the build has no network. Guest code is not baked in; it is sent at each start.
# The base may be an earlier image of ours, whose packages then stay.
ARG BASE=python:3.12-slim
FROM ${BASE}

ARG PIP_OPTIONS=""
ARG INSTALL="pip install --no-cache-dir --no-compile --disable-pip-version-check --progress-bar off --find-links /inputs"
# The root is read-only, so without this each container would compile what it imports anew. Official Python images
# ship without bytecode too. Some packages hold files that are not meant to compile.
ARG COMPILE="python -m compileall -qq -j 0 -x /(tests?|idle_test|lib2to3|debugpy)/"
COPY inputs /inputs
RUN [ -d /opt/sandbox ] || python3 -m venv /opt/sandbox
ENV PATH=/opt/sandbox/bin:/usr/local/bin:/usr/bin:/bin LANG=C.UTF-8
RUN ${INSTALL} ${PIP_OPTIONS} --requirement /inputs/requirements.txt \
 && { ${COMPILE} /opt/sandbox "$(python -c 'import os; print(os.path.dirname(os.__file__))')" || true; }

ARG SYSTEM_PACKAGES=""
RUN if [ -n "${SYSTEM_PACKAGES}" ] && ! dpkg --status ${SYSTEM_PACKAGES} >/dev/null 2>&1; then \
      apt-get update && apt-get install --yes --no-install-recommends ${SYSTEM_PACKAGES} \
      && rm -rf /var/lib/apt/lists/*; \
    fi

# image.py knows the last two steps by their arguments, and can build without either.
# What is installed stays at its version, since the user may have chosen that.
ARG DATA_PACKAGES=""
RUN if [ -n "${DATA_PACKAGES}" ]; then \
      pip list --disable-pip-version-check --format freeze >/inputs/installed.txt \
      && ${INSTALL} ${PIP_OPTIONS} --only-binary scipy,scikit-learn,duckdb,pyarrow \
           --constraint /inputs/installed.txt ${DATA_PACKAGES} \
      && { ${COMPILE} /opt/sandbox || true; }; \
    fi

ARG SYSTEM_TOOLS=""
RUN if [ -n "${SYSTEM_TOOLS}" ] && ! dpkg --status ${SYSTEM_TOOLS} >/dev/null 2>&1; then \
      apt-get update && apt-get install --yes --no-install-recommends ${SYSTEM_TOOLS} \
      && rm -rf /var/lib/apt/lists/*; \
    fi
