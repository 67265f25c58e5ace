"""Kinematics, impact trains and resonances, for the simulators and for injection."""
