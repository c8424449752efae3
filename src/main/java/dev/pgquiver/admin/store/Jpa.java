package dev.pgquiver.admin.store;

import static java.util.Objects.requireNonNull;

import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import javax.sql.DataSource;
import org.hibernate.boot.model.naming.PhysicalNamingStrategySnakeCaseImpl;
import org.springframework.data.jpa.repository.support.JpaRepositoryFactory;
import org.springframework.orm.jpa.JpaTransactionManager;
import org.springframework.orm.jpa.LocalContainerEntityManagerFactoryBean;
import org.springframework.orm.jpa.SharedEntityManagerCreator;
import org.springframework.orm.jpa.persistenceunit.PersistenceManagedTypes;
import org.springframework.orm.jpa.vendor.HibernateJpaVendorAdapter;

/**
 * Hibernate and Spring Data's repositories on one data source. They are set up here and not by
 * Spring Boot, because the start of the engine and the commands need them without an application
 * context.
 */
final class Jpa implements AutoCloseable {
  private static final List<Class<?>> ENTITIES =
      List.of(
          SettingRow.class,
          RevisionRow.class,
          ConfigPartRow.class,
          AccountRow.class,
          TokenRow.class,
          TokenUseRow.class,
          LoginRow.class,
          EventRow.class,
          ChartMinuteRow.class,
          ApplianceRow.class);

  final EntityManager entities;
  final JpaTransactionManager transactions;
  private final EntityManagerFactory factory;
  private final JpaRepositoryFactory repositoryFactory;
  private final Map<Class<?>, Object> repositories = new ConcurrentHashMap<>();

  /** It takes seconds, and opens no connection. */
  Jpa(DataSource source, boolean postgres) {
    LocalContainerEntityManagerFactoryBean setUp = new LocalContainerEntityManagerFactoryBean();
    // Any thread may be the first to reach the store, and Tomcat's have a loader of their own.
    setUp.setBeanClassLoader(Jpa.class.getClassLoader());
    setUp.setDataSource(source);
    setUp.setJpaVendorAdapter(new HibernateJpaVendorAdapter());
    setUp.setManagedTypes(
        PersistenceManagedTypes.of(ENTITIES.stream().map(Class::getName).toArray(String[]::new)));
    setUp.setJpaPropertyMap(
        Map.of(
            "jakarta.persistence.database-product-name", postgres ? "PostgreSQL" : "H2",
            "jakarta.persistence.validation.mode", "none",
            "hibernate.boot.allow_jdbc_metadata_access", "false",
            "hibernate.id.sequence.increment_size_mismatch_strategy", "none",
            "hibernate.xml_mapping_enabled", "false",
            "hibernate.jdbc.batch_size", "100",
            "hibernate.physical_naming_strategy",
                PhysicalNamingStrategySnakeCaseImpl.class.getName()));
    setUp.afterPropertiesSet();
    factory = requireNonNull(setUp.getObject());
    entities = SharedEntityManagerCreator.createSharedEntityManager(factory);
    transactions = new JpaTransactionManager(factory);
    repositoryFactory = new JpaRepositoryFactory(entities);
    repositoryFactory.setBeanClassLoader(Jpa.class.getClassLoader());
  }

  <R> R repository(Class<R> type) {
    return type.cast(repositories.computeIfAbsent(type, repositoryFactory::getRepository));
  }

  @Override
  public void close() {
    factory.close();
  }
}
