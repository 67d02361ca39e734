# Each library is optional, so that a build for another processor can do without.
