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
import com.tngtech.archunit.library.dependencies.SliceAssignment;
import com.tngtech.archunit.library.dependencies.SliceIdentifier;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.AccessibleObject;
import java.util.Arrays;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
  private static final JavaClasses CLASSES =
      new ClassFileImporter()
          .withImportOption(new ImportOption.DoNotIncludeTests())
          .importPackages("dev.pgquiver");

  private static DescribedPredicate<JavaClass> in(String... names) {
    return resideInAnyPackage(
        Arrays.stream(names).map(name -> "dev.pgquiver." + name + "..").toArray(String[]::new));
  }

  private static void forbid(
      DescribedPredicate<JavaClass> users, DescribedPredicate<JavaClass> used) {
    noClasses().that(users).should().dependOnClassesThat(used).check(CLASSES);
  }

  private static void eachUsesOnlyThoseBeforeIt(String... order) {
    for (int i = 1; i < order.length; i++) {
      forbid(in(order[i - 1]), in(Arrays.copyOfRange(order, i, order.length)));
    }
  }

  @Test
  void eachFloorUsesOnlyThoseBeforeIt() {
    String[] floors = {"core", "transport", "edge", "client", "appliance", "admin", "tools"};
    noClasses()
        .should()
        .resideOutsideOfPackages(
            Arrays.stream(floors).map(name -> "dev.pgquiver." + name + "..").toArray(String[]::new))
        .check(CLASSES);
    eachUsesOnlyThoseBeforeIt("core", "transport", "edge", "client", "appliance", "admin");
    forbid(in("core", "transport", "edge", "client", "appliance"), in("tools"));
    forbid(in("appliance"), in("edge", "client"));
    // The dashboard imports PgBouncer's and PgCat's files, and the commands start the dashboard.
    forbid(in("admin"), in("tools.cli", "tools.demo", "tools.bench"));
    forbid(in("tools.migrate"), in("admin"));
  }

  @Test
  void thePackagesOfTheCoreAreInOrder() {
    eachUsesOnlyThoseBeforeIt(
        "core.protocol",
        "core.console",
        "core.memory",
        "core.sql",
        "core.config",
        "core.auth",
        "core.earlyreply",
        "core.readcache",
        "core.catalog",
        "core.state",
        "core.routing",
        "core.session");
  }

  @Test
  void thePackagesOfTheApplianceAreInOrder() {
    eachUsesOnlyThoseBeforeIt(
        "appliance.journal",
        "appliance.usage",
        "appliance.rules",
        "appliance.invalidation",
        "appliance.backend",
        "appliance.feed",
        "appliance.pool",
        "appliance.frontend",
        "appliance.fleet",
        "appliance.engine");
  }

  @Test
  void theFeaturesOfAdminHaveNoCycles() {
    slices().matching("dev.pgquiver.admin.(*)..").should().beFreeOfCycles().check(CLASSES);
  }

  @Test
  void onlyAdminKnowsSpring() {
    forbid(
        DescribedPredicate.not(in("admin")),
        resideInAnyPackage("org.springframework..", "jakarta.."));
  }

  @Test
  void theSocketFactoryUsesOnlyWhatTheJdbcJarHolds() {
    forbid(
        in(
            "client",
            "edge.tunnel",
            "edge.dial",
            "core.protocol",
            "core.sql",
            "core.earlyreply",
            "core.readcache"),
        in("core.config", "core.catalog", "core.state", "core.routing", "core.session")
            .or(resideInAnyPackage("dev.pgquiver.edge", "org.slf4j..")));
  }

  @Test
  void theCoreDecidesWithoutChannelsFuturesOrAClock() {
    noClasses()
        .that(
            in(
                "core.earlyreply",
                "core.readcache",
                "core.catalog",
                "core.state",
                "core.routing",
                "core.session"))
        .should()
        .dependOnClassesThat(
            resideInAnyPackage(
                    "io.netty.channel..",
                    "io.netty.util.concurrent..",
                    "java.time..",
                    "java.nio.channels..")
                .or(assignableTo(Future.class))
                .or(assignableTo(Executor.class))
                .or(assignableTo(Thread.class)))
        .orShould()
        .callMethod(System.class, "nanoTime")
        .orShould()
        .callMethod(System.class, "currentTimeMillis")
        .check(CLASSES);
  }

  @Test
  void onePackageReachesIntoNetty() {
    forbid(
        in("core", "transport", "edge", "client", "appliance")
            .and(DescribedPredicate.not(in("transport.quic.internal"))),
        assignableTo(AccessibleObject.class).or(assignableTo(MethodHandles.Lookup.class)));
  }

  @Test
  void thePoolKnowsNoSession() {
    forbid(in("appliance.pool", "appliance.backend"), in("core.session"));
  }

  @Test
  void operatorsSeeThePoolerOnlyThroughTheEngine() {
    forbid(
        in("admin", "tools"),
        in(
            "core.state",
            "core.session",
            "appliance.backend",
            "appliance.pool",
            "appliance.frontend"));
  }

  @Test
  void thePoolerHasNoCyclesBetweenClasses() {
    DescribedPredicate<JavaClass> pooler =
        in("core.sql", "core.state", "core.session", "transport", "edge", "client", "appliance");
    SliceAssignment topLevelClasses =
        new SliceAssignment() {
          @Override
          public SliceIdentifier getIdentifierOf(JavaClass type) {
            return pooler.test(type)
                ? SliceIdentifier.of(type.getName().split("\\$")[0])
                : SliceIdentifier.ignore();
          }

          @Override
          public String getDescription() {
            return "the top-level classes that " + pooler.getDescription();
          }
        };
    slices().assignedFrom(topLevelClasses).should().beFreeOfCycles().check(CLASSES);
  }
}
