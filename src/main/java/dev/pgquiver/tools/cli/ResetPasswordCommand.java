package dev.pgquiver.tools.cli;

import dev.pgquiver.admin.store.AdminPassword;
import picocli.CommandLine;
import picocli.CommandLine.Command;

@Command(
    name = "reset-admin-password",
    description =
        "Give admin a new password and print it. Stop the appliance first, unless"
            + " PGQUIVER_STORE_URL names the store of its fleet.")
final class ResetPasswordCommand implements Runnable {
  @CommandLine.Mixin StoreOptions store = new StoreOptions();

  @Override
  public void run() {
    String password = AdminPassword.generate();
    store
        .fleet()
        .ifPresentOrElse(
            fleet -> AdminPassword.reset(fleet, store.fleetKey(), password),
            () -> AdminPassword.reset(store.directory, store.secretKey().orElse(null), password));
    System.out.println("The password of admin is " + password);
  }
}
