"""Keeps IBShare's tenants in step with a Kubernetes cluster's FabricTenant resources."""
