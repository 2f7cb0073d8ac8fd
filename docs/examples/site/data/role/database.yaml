# Applications are not deployed to database hosts. Null removes what an earlier layer set.
accounts:
  deploy: null

postgresql:
  databases: [shop]
  settings:
    max_connections: 200
    log_min_duration_statement: 500ms
  backup:
    hour: 2
