"""Finds host-device syncs by watching torch's calls. docs/audit.md describes the method."""
