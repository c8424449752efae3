package dev.pgquiver.admin.rules;

import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.core.config.Role;
import dev.pgquiver.core.config.Rule;
import io.swagger.v3.oas.annotations.Operation;
import io.swagger.v3.oas.annotations.tags.Tag;
import java.security.Principal;
import java.util.List;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.DeleteMapping;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PutMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

@RestController
@RequestMapping("/api/v1/pools/{name}/rules")
@Tag(name = "Rules")
class RulesApi {
  private final Rules rules;

  RulesApi(Rules rules) {
    this.rules = rules;
  }

  @GetMapping
  @Operation(summary = "A pool's rules, with their counts")
  Page<Rules.Shown> list(@PathVariable String name) {
    List<Rules.Shown> all = rules.of(name);
    return new Page<>(all, all.size());
  }

  @GetMapping("/{rule}")
  @Operation(summary = "One rule, with its counts")
  Rules.Shown get(@PathVariable String name, @PathVariable String rule) {
    return rules.find(name, rule);
  }

  @PutMapping("/{rule}")
  @Needs(value = Role.OPERATOR, action = "rule.put")
  @Operation(
      summary = "Deny, or limit to so many servers, a statement, an application or a user",
      description = "It matches what meets all the conditions that it has.")
  ResponseEntity<Rules.Shown> put(
      @PathVariable String name,
      @PathVariable String rule,
      @RequestBody Rule body,
      Principal author) {
    HttpStatus status = rules.own(name, rule).isPresent() ? HttpStatus.OK : HttpStatus.CREATED;
    Rule made = rules.put(name, rule, body, author.getName());
    // One with a short life may be gone already.
    return ResponseEntity.status(status)
        .body(
            rules.of(name).stream()
                .filter(each -> each.name().equals(rule))
                .findAny()
                .orElse(new Rules.Shown(rule, name, made, 0, 0, 0)));
  }

  @DeleteMapping("/{rule}")
  @Needs(value = Role.OPERATOR, action = "rule.delete")
  @ResponseStatus(HttpStatus.NO_CONTENT)
  @Operation(summary = "Lift a rule")
  void delete(@PathVariable String name, @PathVariable String rule) {
    rules.lift(name, rule);
  }
}
