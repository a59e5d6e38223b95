# Images with the layouts of ipybox's own (ipybox/docker in gradion-ai/ipybox), built by .ci/docker without a network.
# In each, the Python on the path lacks ipykernel, and the one that has it lies in a home that others cannot enter.

# Dockerfile.root of 0.6, as published: root's home, an environment without bytecode, ipykernel 6 and freeact-skills.
FROM freeact-reflexion-base-tools AS uv
ENV HOME=/root
COPY wheels /wheels
RUN python3 -m venv --without-pip /root/.venv \
 && /root/.venv/bin/python "$(echo /wheels/pip-*.whl)/pip" install --quiet --no-index --no-compile /wheels/*.whl \
 && chmod 700 /root
WORKDIR /app
CMD ["/bin/bash", "-c", "source ${HOME}/.venv/bin/activate && ${HOME}/server.sh"]

# Dockerfile of 0.3, as users build it: another user's home. To be quick it borrows our image's packages.
FROM freeact-reflexion:2 AS conda
ENV HOME=/home/appuser PATH=/home/appuser/conda/bin:/usr/local/bin:/usr/bin:/bin
RUN install --directory --owner 4321 --group 4321 --mode 750 /home/appuser
USER 4321:4321
RUN python3 -m venv --without-pip "$HOME/conda/envs/ipybox" \
 && cd "$HOME"/conda/envs/ipybox/lib/python*/site-packages \
 && echo /opt/sandbox/lib/python*/site-packages >borrowed.pth
WORKDIR /app
CMD ["/bin/bash", "-c", "source ${HOME}/conda/etc/profile.d/conda.sh && conda activate ipybox && ${HOME}/server.sh"]
