package dev.pgquiver;

import static com.tngtech.archunit.core.domain.JavaClass.Predicates.assignableTo;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAnyPackage;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;

import com.tngtech.archunit.base.DescribedPredicate;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import com.tngtech.archunit.lang.syntax.elements.ClassesShould;
import com.tngtech.archunit.library.dependencies.SliceAssignment;
import com.tngtech.archunit.library.dependencies.SliceIdentifier;
import java.util.List;
import java.util.concurrent.Executor;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
  private static final List<String> ORDER =
      List.of(
          "protocol",
          "memory",
          "sql",
          "config",
          "auth",
          "shortcut",
          "catalog",
          "state",
          "routing",
          "session",
          "journal",
          "usage",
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

  @Test
  void theCoreDecidesWithoutChannelsFuturesOrAClock() {
    ClassesShould core =
        noClasses()
            .that()
            .resideInAnyPackage(
                packages(List.of("shortcut", "catalog", "state", "routing", "session")))
            .should();
    core.dependOnClassesThat(
            resideInAnyPackage(
                    "io.netty.channel..",
                    "io.netty.util.concurrent..",
                    "java.time..",
                    "java.nio.channels..")
                .or(assignableTo(java.util.concurrent.Future.class))
                .or(assignableTo(Executor.class))
                .or(assignableTo(Thread.class)))
        .orShould()
        .callMethod(System.class, "nanoTime")
        .orShould()
        .callMethod(System.class, "currentTimeMillis")
        .check(CLASSES);
  }

  @Test
  void thePoolKnowsNoSession() {
    forbid(List.of("pool"), List.of("session"));
  }

  @Test
  void operatorsSeeThePoolerOnlyThroughTheEngine() {
    forbid(List.of("admin", "cli"), List.of("state", "pool", "session", "server"));
  }

  private static void forbid(List<String> users, List<String> used) {
    noClasses()
        .that()
        .resideInAnyPackage(packages(users))
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage(packages(used))
        .check(CLASSES);
  }

  @Test
  void theCoreHasNoCyclesBetweenClasses() {
    DescribedPredicate<JavaClass> core =
        resideInAnyPackage(packages(List.of("state", "session", "pool")));
    SliceAssignment topLevelClasses =
        new SliceAssignment() {
          @Override
          public SliceIdentifier getIdentifierOf(JavaClass type) {
            return core.test(type)
                ? SliceIdentifier.of(type.getName().split("\\$")[0])
                : SliceIdentifier.ignore();
          }

          @Override
          public String getDescription() {
            return "the classes of state, session and pool";
          }
        };
    slices().assignedFrom(topLevelClasses).should().beFreeOfCycles().check(CLASSES);
  }
}
