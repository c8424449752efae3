package dev.pgquiver.admin.web;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.tools.migrate.Source;
import jakarta.servlet.http.HttpServletRequest;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.springframework.web.multipart.MultipartFile;
import org.springframework.web.multipart.MultipartRequest;

/** The files of a request, for an import. Only a multipart one has any. */
public final class Uploads {
  private Uploads() {}

  public static List<Source> sources(HttpServletRequest upload) throws IOException {
    if (!(upload instanceof MultipartRequest request)) {
      return List.of();
    }
    List<Source> sources = new ArrayList<>();
    for (MultipartFile file :
        request.getMultiFileMap().values().stream().flatMap(List::stream).toList()) {
      if (!file.isEmpty()) {
        sources.add(
            Source.of(
                requireNonNullElse(file.getOriginalFilename(), file.getName()), file.getBytes()));
      }
    }
    return sources;
  }
}
