package dev.pgquiver.admin.store;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.pgquiver.transport.SetupException;
import dev.pgquiver.transport.tls.PrivateFiles;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/** The texts of {@code ca.crt} and {@code ca.key}. */
public record AuthorityFiles(String certificate, String key) {
  /** Empty if the directory has no authority. */
  public static Optional<AuthorityFiles> in(Path directory) {
    try {
      return Files.exists(directory.resolve("ca.crt"))
          ? Optional.of(
              new AuthorityFiles(
                  Files.readString(directory.resolve("ca.crt"), ISO_8859_1),
                  Files.readString(directory.resolve("ca.key"), ISO_8859_1)))
          : Optional.empty();
    } catch (IOException failure) {
      throw new SetupException(
          "cannot read ca.crt and ca.key in " + directory + "; check their permissions", failure);
    }
  }

  public boolean isSameAs(AuthorityFiles other) {
    return certificate.replaceAll("\\s", "").equals(other.certificate.replaceAll("\\s", ""));
  }

  public void writeTo(Path directory) {
    try {
      PrivateFiles.write(directory.resolve("ca.key"), key.getBytes(ISO_8859_1));
      PrivateFiles.write(directory.resolve("ca.crt"), certificate.getBytes(ISO_8859_1));
      PrivateFiles.permit(directory.resolve("ca.crt"), "rw-r--r--");
    } catch (IOException failure) {
      throw new SetupException(
          "cannot write the CA to " + directory + "; check its permissions and free space",
          failure);
    }
  }

  @Override
  public String toString() {
    return "AuthorityFiles";
  }
}
