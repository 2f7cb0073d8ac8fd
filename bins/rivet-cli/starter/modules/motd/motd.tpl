${facts.host.name} is a ${environment} host, managed by Rivet.
Questions go to ${contact}.
