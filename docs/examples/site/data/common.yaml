packages:
  - less

sysctls: {}

accounts:
  deploy:
    comment: Releases the applications
    ssh_keys:
      # Put your own key here. The private half of this one was thrown away.
      - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIFLobw4SCNG+H6b9rbJUQ+UBi4VddSfCxa+DlT2iWDbM example
  oncall:
    comment: Answers the pager
    sudo: true
