package dev.pgquiver.admin.configuration;

import dev.pgquiver.admin.store.Backups;
import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.core.config.Role;
import io.swagger.v3.oas.annotations.Operation;
import io.swagger.v3.oas.annotations.media.Content;
import io.swagger.v3.oas.annotations.responses.ApiResponse;
import io.swagger.v3.oas.annotations.tags.Tag;
import jakarta.servlet.http.HttpServletResponse;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;

@RestController
@RequestMapping("/api/v1")
@Tag(name = "Appliance")
class ApplianceApi {
  private final Backups backups;

  ApplianceApi(Backups backups) {
    this.backups = backups;
  }

  @GetMapping("/backup")
  @Needs(value = Role.ADMIN, action = "backup.download")
  @Operation(summary = "A zip file of the store and the authority, keys included")
  @ApiResponse(
      responseCode = "200",
      description = "OK",
      content = @Content(mediaType = "application/zip"))
  void backup(HttpServletResponse response) throws IOException {
    ByteArrayOutputStream zip = new ByteArrayOutputStream();
    backups.write(zip);
    response.setContentType("application/zip");
    response.setHeader("Content-Disposition", "attachment; filename=pgquiver-backup.zip");
    // Without a length, the reply is not over before its event is on the disk.
    zip.writeTo(response.getOutputStream());
  }
}
