# Managed by Rivet.
%{ for name, value in settings ~}
${name} = '${replace(value, "'", "''")}'
%{ endfor ~}
