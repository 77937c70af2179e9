# From the repository's root: docker build --file infra/deploy/Dockerfile --tag dbabot .

FROM mambaorg/micromamba:2 AS temporal
RUN micromamba install --yes --name base --override-channels --channel conda-forge temporalio-cli=1.7

# Temporal's SDK needs glibc, so not Alpine.
FROM node:22-bookworm-slim AS build
WORKDIR /opt/dbabot
COPY . .
RUN npm ci --include=dev --ignore-scripts && npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
# The SDK checks Temporal's certificate against the system's authorities, which the slim image lacks.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
COPY --from=temporal /opt/conda/bin/temporal /usr/local/bin/temporal
COPY --from=build /opt/dbabot /opt/dbabot
RUN ln -s /opt/dbabot/dist/infra/cli/main.js /usr/local/bin/dbabot && install -d -o node /srv/dbabot
ENV NODE_ENV=production DBABOT_TEMPORAL=/usr/local/bin/temporal
USER node
# The config, its secrets and dataDir.
WORKDIR /srv/dbabot
VOLUME /srv/dbabot
ENTRYPOINT ["dbabot"]
CMD ["start"]
