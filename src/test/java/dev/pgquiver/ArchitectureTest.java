package dev.pgquiver;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.util.List;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
  private static final List<String> ORDER =
      List.of(
          "protocol",
          "sql",
          "config",
          "auth",
          "state",
          "routing",
          "session",
          "transport",
          "pool",
          "server",
          "engine",
          "client",
          "edge",
          "bench",
          "migrate",
          "admin",
          "cli");
  private static final JavaClasses CLASSES =
      new ClassFileImporter()
          .withImportOption(new ImportOption.DoNotIncludeTests())
          .importPackages("dev.pgquiver");

  private static String[] packages(List<String> names) {
    return names.stream().map(name -> "dev.pgquiver." + name + "..").toArray(String[]::new);
  }

  @Test
  void eachPackageUsesOnlyThoseAboveIt() {
    noClasses().should().resideOutsideOfPackages(packages(ORDER)).check(CLASSES);
    for (int i = 1; i < ORDER.size(); i++) {
      noClasses()
          .that()
          .resideInAnyPackage(packages(ORDER.subList(0, i)))
          .should()
          .dependOnClassesThat()
          .resideInAnyPackage(packages(ORDER.subList(i, ORDER.size())))
          .check(CLASSES);
    }
  }

  @Test
  void onlyAdminKnowsSpring() {
    noClasses()
        .that()
        .resideOutsideOfPackage("dev.pgquiver.admin..")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("org.springframework..", "jakarta..")
        .check(CLASSES);
  }

  @Test
  void theClientUsesOnlyWhatTheJdbcJarHolds() {
    noClasses()
        .that()
        .resideInAnyPackage(packages(List.of("client", "protocol", "sql")))
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage(
            "dev.pgquiver.config..",
            "dev.pgquiver.pool..",
            "dev.pgquiver.session..",
            "dev.pgquiver.engine..",
            "org.slf4j..")
        .check(CLASSES);
  }
}
