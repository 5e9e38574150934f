"""Meter logs: whole-house and appliance power, brought onto one grid."""
