"""From photo files to decisions: the detectors, the policy and the scanner."""
