# Managed by Rivet.
%{ if length(site.upstreams) > 0 ~}
upstream ${name} {
%{ for address in site.upstreams ~}
    server ${address};
%{ endfor ~}
}

%{ endif ~}
server {
    listen ${site.port};
    server_name ${join(" ", site.names)};

%{ if length(site.upstreams) > 0 ~}
    location / {
        proxy_pass http://${name};
        proxy_set_header Host $host;
        proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
    }
%{ else ~}
    root /srv/www/${name};
%{ endif ~}
}
