"""`--compile-profile`: collects the evidence on where compile time goes. The native command reads it."""
