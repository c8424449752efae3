<configuration>
  <appender name="console" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%level %logger{0}: %msg%n</pattern></encoder>
  </appender>
  <appender name="errors" class="dev.pgquiver.support.LoggedErrors"/>
  <logger name="org.testcontainers" level="off"/>
  <logger name="org.flywaydb" level="off"/>
  <logger name="org.hibernate" level="off"/>
  <root level="warn">
    <appender-ref ref="console"/>
    <appender-ref ref="errors"/>
  </root>
</configuration>
