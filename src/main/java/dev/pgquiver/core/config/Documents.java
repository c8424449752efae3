package dev.pgquiver.core.config;

import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.annotation.Nulls;
import java.time.Instant;
import java.util.Collection;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.StreamReadFeature;
import tools.jackson.core.TokenStreamLocation;
import tools.jackson.core.exc.InputCoercionException;
import tools.jackson.core.exc.StreamConstraintsException;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.EnumNamingStrategies;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.ObjectMapper;
import tools.jackson.databind.cfg.EnumFeature;
import tools.jackson.databind.cfg.MapperBuilder;
import tools.jackson.databind.exc.InvalidNullException;
import tools.jackson.databind.exc.MismatchedInputException;
import tools.jackson.databind.exc.UnrecognizedPropertyException;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;
import tools.jackson.dataformat.yaml.YAMLFactory;
import tools.jackson.dataformat.yaml.YAMLMapper;

/**
 * Reads and writes configuration as JSON or YAML. Errors name the field and never quote a value.
 */
public final class Documents {
  public static final int MAX_BYTES = 4 << 20;
  private static final int MAX_UNREADABLE = 100;
  private static final StreamReadConstraints LIMITS =
      StreamReadConstraints.builder().maxNestingDepth(32).build();
  private static final ObjectMapper JSON =
      strict(JsonMapper.builder(JsonFactory.builder().streamReadConstraints(LIMITS).build()));

  /** Loaded only if it is needed, which shortens the start. */
  private static final class Yaml {
    static final ObjectMapper MAPPER =
        strict(YAMLMapper.builder(YAMLFactory.builder().streamReadConstraints(LIMITS).build()));
  }

  private Documents() {}

  /** Makes a mapper spell enums as documents do. */
  public static void spellEnums(MapperBuilder<?, ?> builder) {
    builder.enumNamingStrategy(EnumNamingStrategies.SNAKE_CASE);
    builder.disable(
        EnumFeature.READ_ENUMS_USING_TO_STRING, EnumFeature.WRITE_ENUMS_USING_TO_STRING);
  }

  private static ObjectMapper strict(MapperBuilder<?, ?> builder) {
    spellEnums(builder);
    builder
        .enable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
        .disable(DeserializationFeature.ACCEPT_FLOAT_AS_INT);
    builder
        .enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION)
        .enable(EnumFeature.FAIL_ON_NUMBERS_FOR_ENUMS);
    builder.changeDefaultNullHandling(nulls -> nulls.withContentNulls(Nulls.FAIL));
    return builder.build();
  }

  public static <T> T readJson(byte[] document, Class<T> type) {
    return explained(() -> JSON.readValue(document, type));
  }

  public static <T> T readYaml(byte[] document, Class<T> type) {
    return explained(() -> Yaml.MAPPER.readValue(YamlAliases.expand(document), type));
  }

  /**
   * For a document that has been refused: adds each field that cannot be read to {@code problems},
   * and returns the rest, or null if it cannot get that far.
   */
  public static <T> @Nullable T readAround(
      byte[] document, boolean yaml, Class<T> type, List<InvalidConfig.Problem> problems) {
    JsonNode tree =
        explained(
            () ->
                yaml
                    ? Yaml.MAPPER.readTree(YamlAliases.expand(document))
                    : JSON.readTree(document));
    while (problems.size() < MAX_UNREADABLE) {
      try {
        return JSON.treeToValue(tree, type);
      } catch (JacksonException wrong) {
        problems.add(new InvalidConfig.Problem(pathOf(wrong), explain(wrong)));
        if (!remove(tree, wrong.getPath())) {
          break;
        }
      }
    }
    return null;
  }

  private static boolean remove(JsonNode tree, List<JacksonException.Reference> path) {
    JsonNode parent = tree;
    JsonNode node = tree;
    String field = null;
    for (JacksonException.Reference step : path) {
      parent = node;
      field = step.getPropertyName();
      node = field == null ? node.path(step.getIndex()) : node.path(field);
    }
    return field != null && parent instanceof ObjectNode holder && holder.remove(field) != null;
  }

  /** Reads a tree of maps and lists as if it were a document. */
  public static <T> T convert(Object tree, Class<T> type) {
    return readJson(JSON.writeValueAsBytes(tree), type);
  }

  public static String write(Object value) {
    return JSON.writerWithDefaultPrettyPrinter().writeValueAsString(value);
  }

  public static JsonNode tree(Object value) {
    return JSON.valueToTree(value);
  }

  private static <T> T explained(Supplier<@Nullable T> reader) {
    T value;
    try {
      value = reader.get();
    } catch (JacksonException wrong) {
      throw new InvalidConfig(pathOf(wrong), explain(wrong));
    }
    if (value == null) {
      throw new InvalidConfig("", "the document is empty; it must be an object");
    }
    return value;
  }

  private static String pathOf(JacksonException wrong) {
    StringBuilder path = new StringBuilder();
    for (JacksonException.Reference step : wrong.getPath()) {
      path.append(
          step.getPropertyName() == null
              ? "[" + step.getIndex() + "]"
              : (path.isEmpty() ? "" : ".") + step.getPropertyName());
    }
    return path.toString();
  }

  private static String explain(JacksonException wrong) {
    if (wrong instanceof UnrecognizedPropertyException unknown) {
      return "is not a known field; the fields here are "
          + unknown.getKnownPropertyIds().stream()
              .map(String::valueOf)
              .sorted()
              .collect(joining(", "));
    }
    if (wrong instanceof InputCoercionException
        || wrong.getCause() instanceof InputCoercionException) {
      return "is too large a number";
    }
    if (wrong instanceof InvalidNullException) {
      return "must not be null";
    }
    if (wrong instanceof StreamConstraintsException) {
      return "the document nests deeper than 32 levels, or holds an oversized value";
    }
    if (wrong instanceof MismatchedInputException mismatch && mismatch.getTargetType() != null) {
      Class<?> type = mismatch.getTargetType();
      if (type.isEnum()) {
        return "must be one of " + Spelling.choices(type);
      }
      if (type == Instant.class) {
        return "must be a time such as 2030-01-31T00:00:00Z";
      }
      return "must be "
          + (Number.class.isAssignableFrom(type)
              ? "a whole number"
              : type == Boolean.class
                  ? "true or false"
                  : type == String.class
                      ? "text"
                      : Collection.class.isAssignableFrom(type) ? "a list" : "an object");
    }
    TokenStreamLocation at = wrong.getLocation();
    return "the document is malformed"
        + (at == null ? "" : " at line " + at.getLineNr() + ", column " + at.getColumnNr())
        + "; look for a missing quote, comma or bracket, a huge number, or a field given twice";
  }
}
