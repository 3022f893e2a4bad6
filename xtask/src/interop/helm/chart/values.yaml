size: 1
tag: 1
# Left to the definition's default.
colour: ""
# Makes a ConfigMap, which a rollback must then remove.
extra: ""
