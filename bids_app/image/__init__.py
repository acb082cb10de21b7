"""What every contrast shares: conforming, morphology, registration, bias and the brain mask."""
