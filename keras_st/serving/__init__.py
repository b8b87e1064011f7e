"""SavedModel export, and the REST server and client."""
