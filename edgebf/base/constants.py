"""Physical constants."""

LIGHT_KM_S = 299_792.458
