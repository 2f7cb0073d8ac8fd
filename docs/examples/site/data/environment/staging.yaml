nginx:
  worker_connections: 256

postgresql:
  settings:
    max_connections: 20
