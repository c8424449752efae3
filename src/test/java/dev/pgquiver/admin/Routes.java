package dev.pgquiver.admin;

import dev.pgquiver.core.config.Role;
import dev.pgquiver.support.Attempt;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.springframework.context.annotation.ClassPathScanningCandidateComponentProvider;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.type.filter.AnnotationTypeFilter;
import org.springframework.stereotype.Controller;
import org.springframework.web.bind.annotation.RequestMapping;

/** Every route of the API and the dashboard, and the role that it is meant to need. */
final class Routes {
  private static final Map<Role, String> INTENDED =
      Map.of(
          Role.VIEWER,
              """
              GET /api/v1/ accounts config connections events me pools pools/{name} pools/{name}/status problems revisions samples
              GET /api/v1/ appliances servers sessions sessions/{id} slow usage usage/tables
              GET /api/v1/pools/{name}/ rules rules/{rule}
              PUT /api/v1/ me/password
              GET / . ca.crt connect connections events history live/faults live/history pools pools/{name} sessions sessions/{id}
              GET / appliances live/pools/{name}/clients settings slow team usage
              POST / settings/password
              """,
          Role.OPERATOR,
              """
              POST /api/v1/pools/{name}/ pause resume reconnect disable enable backends/{backend}/drain backends/{backend}/undrain
              PUT /api/v1/pools/{name}/ rules/{rule}
              DELETE /api/v1/pools/{name}/ rules/{rule}
              POST /pools/{name}/ rules rules/{rule} rules/{rule}/lift
              POST /api/v1/servers/{address}/ pause resume
              POST /servers/{address}/ pause resume
              POST /api/v1/sessions/ cancel {id}/cancel
              DELETE /api/v1/ pools/{name}/cache sessions sessions/{id}
              POST /pools/{name}/ pause resume reconnect empty-cache enable backends/{backend}/drain backends/{backend}/undrain
              POST /sessions/ cancel end {id}/cancel {id}/end
              """,
          Role.ADMIN,
              """
              GET /api/v1/ backup tokens
              PUT /api/v1/ accounts/{name} admin/password config pools/{name}
              POST /api/v1/ import pools/{name}/test revisions/{id}/rollback tokens
              DELETE /api/v1/ accounts/{name} appliances/{name} pools/{name} tokens/{id}
              POST /appliances/ {name}/remove
              GET / import new-pool pools/{name}/edit revisions/{id}/rollback
              POST / import import/apply import/discard live/pool/url live/pool/preview live/pool/save live/pool/test revisions/{id}/rollback
              POST /pools/{name}/ backends/{backend}/primary delete resize
              POST /team/ accounts accounts/{name} accounts/{name}/delete tokens tokens/{id}/revoke
              """);

  private static final Pattern CHOICE = Pattern.compile("\\{\\w+:([^}]+)}");

  private Routes() {}

  /** By method and path. A line above is a method, a prefix, and the paths under it. */
  static Map<String, Role> intended() {
    Map<String, Role> routes = new TreeMap<>();
    INTENDED.forEach(
        (role, lines) ->
            lines
                .lines()
                .map(line -> line.split(" "))
                .forEach(
                    words ->
                        Arrays.stream(words)
                            .skip(2)
                            .forEach(
                                path ->
                                    routes.put(
                                        words[0] + " " + words[1] + (path.equals(".") ? "" : path),
                                        role))));
    return routes;
  }

  /** Those that the controllers have. */
  static List<String> actual() {
    ClassPathScanningCandidateComponentProvider scanner =
        new ClassPathScanningCandidateComponentProvider(false);
    scanner.addIncludeFilter(new AnnotationTypeFilter(Controller.class));
    return scanner.findCandidateComponents("dev.pgquiver").stream()
        .map(bean -> Attempt.get(() -> Class.forName(bean.getBeanClassName())))
        .flatMap(type -> Arrays.stream(type.getDeclaredMethods()))
        .flatMap(Routes::of)
        .toList();
  }

  private static Stream<String> of(Method method) {
    RequestMapping own = AnnotatedElementUtils.findMergedAnnotation(method, RequestMapping.class);
    if (own == null) {
      return Stream.empty();
    }
    RequestMapping shared = method.getDeclaringClass().getAnnotation(RequestMapping.class);
    String route =
        own.method()[0]
            + " "
            + (shared == null ? "" : shared.value()[0])
            + String.join("", own.path());
    Matcher choice = CHOICE.matcher(route);
    return choice.find()
        ? Arrays.stream(choice.group(1).split("\\|")).map(choice::replaceFirst)
        : Stream.of(route);
  }
}
