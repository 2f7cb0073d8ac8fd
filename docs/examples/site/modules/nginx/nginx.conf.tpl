# Managed by Rivet.
user www-data;
worker_processes ${facts.cpu.count};
pid /run/nginx.pid;
error_log /var/log/nginx/error.log;
include /etc/nginx/modules-enabled/*.conf;

events {
    worker_connections ${worker_connections};
}

http {
    include /etc/nginx/mime.types;
    default_type application/octet-stream;
    access_log /var/log/nginx/access.log;
    sendfile on;
    server_tokens off;

    include /etc/nginx/sites-rivet/*.conf;
}
