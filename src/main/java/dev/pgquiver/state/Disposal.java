package dev.pgquiver.state;

public enum Disposal {
  CLEAN,
  RESET,
  DISCARD,
  CLOSE
}
