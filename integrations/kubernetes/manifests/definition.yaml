apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fabrictenants.fabric.ibshare
spec:
  group: fabric.ibshare
  scope: Cluster
  names: {kind: FabricTenant, plural: fabrictenants, singular: fabrictenant}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: SL, type: integer, jsonPath: .status.sl}
        - {name: Ports, type: integer, jsonPath: .status.ports}
        - {name: Held by, type: string, jsonPath: .status.heldBy}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A tenant of the InfiniBand fabric, with its share of every contended link.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 64}
            spec:
              description: The keys of a tenant in an IBShare policy, and two more. ibshared judges their values.
              type: object
              properties:
                nodeSelector:
                  description: The nodes that have all these labels are members. An empty one selects every node.
                  type: object
                  additionalProperties: {type: string}
                namespaces:
                  description: >-
                    Each gets the ConfigMap ibshare-env. Without a nodeSelector, the partitions of their ib-sriov
                    networks are members.
                  type: array
                  x-kubernetes-list-type: set
                  items: {type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
                # A schema cannot say "a string or a list".
                members:
                  description: More members, one or a list, such as "store[01-08]" or "pkey:0x0a".
                  x-kubernetes-preserve-unknown-fields: true
                exclude:
                  description: Taken out of the members, in the same forms.
                  x-kubernetes-preserve-unknown-fields: true
                serves:
                  description: Ports outside it that it exchanges traffic with, in the same forms or as tenant:NAME.
                  x-kubernetes-preserve-unknown-fields: true
                weight:
                  description: Its part of a contended link, relative to the other FabricTenants. By default 1.
                  type: number
                min:
                  description: Guaranteed on every link that it may cross, such as 30% or 20 Gb/s.
                  type: string
                min_per_port:
                  description: A rate that is guaranteed to each member port.
                  type: string
                max:
                  description: The rate that all its members together may send at most.
                  type: string
                max_per_port:
                  description: The rate that each member port may send at most.
                  type: string
                max_wait:
                  description: The longest that its lane waits for its turn at each hop, such as 2us.
                  type: string
                sl:
                  description: Pins its service level.
                  type: integer
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                tenant: {type: string, description: Its full name in IBShare.}
                sl: {type: integer, description: The service level that its traffic should use.}
                ports: {type: integer, description: How many of the fabric's ports its members match.}
                heldBy: {type: string, description: What enforces its share.}
                guaranteeHeld: {type: boolean, description: Whether the hardware holds its guarantee.}
                warnings: {type: array, items: {type: string}}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
