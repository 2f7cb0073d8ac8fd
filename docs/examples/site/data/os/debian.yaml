packages:
  - ca-certificates

postgresql:
  # The version that each release packages.
  majors:
    bookworm: 15
    trixie: 17
    jammy: 14
    noble: 16
