# Lets a host enrol with a token from `rivet-server token create`.
# The service reads this folder again whenever it changes.
apiVersion: auth.riptides.io/v1alpha1
kind: Verifier
metadata:
  name: join-token
spec:
  joinToken: {}
