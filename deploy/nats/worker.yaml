# For `serve` and `fleet` in docker-compose.yml's `cluster` profile. See docs/cluster.md.
broker:
  url: nats://nats-1:4222
  username: wattsplit
  password_file: /run/nats/wattsplit.password
cluster:
  servers: [nats://nats-2:4222, nats://nats-3:4222]
