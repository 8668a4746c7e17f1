# From the root of the source:  docker build -f deploy/Dockerfile -t capstan .
FROM docker.io/library/rust:1.95-trixie AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --features fleet --root /built

# Tasks run their commands with this image's programs, so build your own on it with your projects' toolchains.
FROM docker.io/library/debian:trixie-slim
# The owner of the checkout that you mount.
ARG UID=1000
RUN [ "$UID" != 0 ] || { printf 'error: UID is 0\n hint: give the checkout to an ordinary user, and pass that id\n' >&2; exit 1; }
RUN apt-get update \
 && apt-get install -y --no-install-recommends bubblewrap ca-certificates curl git make python3 tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid "$UID" --create-home capstan \
 && install -d -o capstan -m 700 /var/lib/capstan /srv/repo \
 && git config --system user.name Capstan \
 && git config --system user.email capstan@localhost
COPY --from=build /built/bin/capstan /usr/local/bin/
COPY deploy/follow-origin /usr/local/bin/
USER capstan
ENV CAPSTAN_HOME=/var/lib/capstan
VOLUME /var/lib/capstan
EXPOSE 8420
ENTRYPOINT ["tini", "--"]
CMD ["capstan", "serve", "--listen", "0.0.0.0:8420", "--repo", "main=/srv/repo"]
