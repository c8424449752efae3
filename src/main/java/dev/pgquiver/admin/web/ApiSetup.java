package dev.pgquiver.admin.web;

import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.protocol.Version;
import io.swagger.v3.oas.models.Components;
import io.swagger.v3.oas.models.OpenAPI;
import io.swagger.v3.oas.models.info.Info;
import io.swagger.v3.oas.models.media.Schema;
import io.swagger.v3.oas.models.security.SecurityRequirement;
import io.swagger.v3.oas.models.security.SecurityScheme;
import java.io.IOException;
import java.io.InputStream;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import org.springdoc.core.customizers.PropertyCustomizer;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.http.HttpInputMessage;
import org.springframework.http.HttpOutputMessage;
import org.springframework.http.MediaType;
import org.springframework.http.converter.AbstractHttpMessageConverter;
import org.springframework.http.converter.HttpMessageConverters;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;

/** How request bodies are read, and how the API describes itself. */
@Configuration(proxyBeanMethods = false)
public class ApiSetup implements WebMvcConfigurer {
  public static byte[] limited(InputStream body) throws IOException {
    byte[] bytes = body.readNBytes(Documents.MAX_BYTES + 1);
    if (bytes.length > Documents.MAX_BYTES) {
      throw new Refusal(
          Refusal.Kind.TOO_LARGE,
          "the request is over " + (Documents.MAX_BYTES >> 20) + " MB; send less");
    }
    return bytes;
  }

  /** Bodies are read as strictly as configuration files, with the same messages. */
  @Override
  public void configureMessageConverters(HttpMessageConverters.ServerBuilder converters) {
    converters.addCustomConverter(
        new AbstractHttpMessageConverter<Object>(MediaType.ALL) {
          @Override
          protected boolean supports(Class<?> type) {
            return type.isRecord();
          }

          @Override
          public boolean canWrite(Class<?> type, @Nullable MediaType mediaType) {
            return false;
          }

          @Override
          protected Object readInternal(Class<?> type, HttpInputMessage request)
              throws IOException {
            byte[] body = limited(request.getBody());
            MediaType given = request.getHeaders().getContentType();
            if (given != null && given.getSubtype().endsWith("yaml")) {
              return Documents.readYaml(body, type);
            }
            // A POST that claims to be a form arrives percent-encoded.
            if (body.length > 0 && body[0] == '%') {
              throw new InvalidConfig("Content-Type", "must be application/json");
            }
            return Documents.readJson(body, type);
          }

          @Override
          protected void writeInternal(Object value, HttpOutputMessage response) {
            throw new UnsupportedOperationException();
          }
        });
  }

  @Bean
  OpenAPI description() {
    return new OpenAPI()
        .info(
            new Info()
                .title("pgquiver")
                .version(Version.TEXT)
                .description("Errors are RFC 9457 problem documents."))
        .components(
            new Components()
                .addSecuritySchemes(
                    "admin", new SecurityScheme().type(SecurityScheme.Type.HTTP).scheme("basic"))
                .addSecuritySchemes(
                    "token", new SecurityScheme().type(SecurityScheme.Type.HTTP).scheme("bearer")))
        .addSecurityItem(new SecurityRequirement().addList("admin"))
        .addSecurityItem(new SecurityRequirement().addList("token"));
  }

  @Bean
  @SuppressWarnings("unchecked") // The library's schemas are raw types.
  PropertyCustomizer enumsInLowerCase() {
    return (property, type) -> {
      Schema<Object> schema = property;
      if (schema != null && schema.getEnum() != null) {
        schema.setEnum(
            schema.getEnum().stream()
                .<Object>map(value -> value.toString().toLowerCase(Locale.ROOT))
                .toList());
      }
      return property;
    };
  }
}
