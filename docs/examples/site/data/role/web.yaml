sysctls:
  net.core.somaxconn: 4096

nginx:
  worker_connections: 4096
  sites:
    www:
      names: [example.com, www.example.com]
    api:
      names: [api.example.com]
      upstreams: ["127.0.0.1:8080", "127.0.0.1:8081"]
