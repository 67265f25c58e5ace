"""Signal processing functions: Fourier and wavelet transforms, envelopes, filters, resampling."""
